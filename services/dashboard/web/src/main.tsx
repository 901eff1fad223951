import { render } from "preact";
import { unhideAllText } from "./hidden";
import { App } from "./shell/app";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/activity.css";
import "./styles/views.css";
import "./styles/runs.css";
import "./styles/diff.css";

unhideAllText();
render(<App />, document.body);
