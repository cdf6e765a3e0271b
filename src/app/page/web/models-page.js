// The page of `weigh view`.

import { catalogueView } from "weigh/catalogue-view.js";
import { mount, pageData } from "weigh/shell.js";

const catalogue = pageData();
mount(() => catalogueView(catalogue));
