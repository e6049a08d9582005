import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["dist"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  { rules: { "max-len": ["error", 120], "no-undef": "off" } }, // tsc knows what is defined
];
