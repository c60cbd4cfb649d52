const js = require("@eslint/js");

const globals = { __dirname: "readonly", Buffer: "readonly", process: "readonly" };

module.exports = [{ ...js.configs.recommended, files: ["**/*.cjs"], languageOptions: { sourceType: "commonjs", globals } }];
