// The JavaScript peers of headers.py. Prints the number of tensors read, and the seconds of the call alone.
const [kind, source] = process.argv.slice(2);

async function readShards({ parseSafetensorsMetadata }) {
  const { headers } = await parseSafetensorsMetadata({
    repo: source,
    hubUrl: process.env.HF_ENDPOINT,
    useSafetensorsMetadataEndpoint: false,
  });
  return Object.values(headers).flatMap(Object.keys).filter((name) => name !== "__metadata__").length;
}

async function readGguf({ gguf }) {
  return (await gguf(source, { allowLocalFile: true })).tensorInfos.length;
}

const library = await import(`@huggingface/${kind}`);
const start = performance.now();
const tensors = await (kind === "hub" ? readShards : readGguf)(library);
console.log(JSON.stringify({ tensor_count: tensors, seconds: (performance.now() - start) / 1000 }));
