function(weigh_backend_options names options)
  set(${names} cpu PARENT_SCOPE)
  set(${options} -DGGML_CUDA=OFF -DGGML_METAL=OFF -DGGML_VULKAN=OFF PARENT_SCOPE)
endfunction()
