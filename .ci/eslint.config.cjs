const js = require("@eslint/js");

const globals = { __dirname: "readonly", process: "readonly" };

module.exports = [{ ...js.configs.recommended, files: ["**/*.cjs"], languageOptions: { sourceType: "commonjs", globals } }];
