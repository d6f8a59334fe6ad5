import "./style/base.css";
import "./style/shell.css";
import "./style/text.css";
import "./style/chat.css";
import "./style/composer.css";
import { render } from "preact";
import { App } from "./App";
import { OnceEntered } from "./Away";
import { isLasting, keepForLater } from "./lasting";

if (isLasting) keepForLater();
if (isLasting && !location.hash && /Android/.test(navigator.userAgent)) location.replace("#/code");
const app = isLasting ? <OnceEntered><App /></OnceEntered> : <App />;
render(app, document.getElementById("app") ?? document.body);
