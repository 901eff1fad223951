import { render } from "preact";
import { App } from "./shell/app";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/activity.css";
import "./styles/views.css";

render(<App />, document.body);
