import typescript from "typescript-eslint";

const network = ["fetch", "WebSocket", "XMLHttpRequest", "EventSource"];

export default typescript.config(
  ...typescript.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-restricted-globals": ["error", ...network.map((name) => ({ name, message: "Use transport.ts." }))],
      "no-restricted-syntax": [
        "error",
        {
          selector: ":matches(Identifier, JSXIdentifier)[name=/^(dangerouslySetInnerHTML|innerHTML|outerHTML)$/]",
          message: "Text stays text.",
        },
      ],
    },
  },
  { files: ["src/transport.ts", "src/lasting.ts", "public/worker.js"], rules: { "no-restricted-globals": "off" } },
);
