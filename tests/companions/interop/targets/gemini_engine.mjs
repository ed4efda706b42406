// Puts the calls of cases.json to the Gemini CLI's own engine, with its built-in policies.
import { readFileSync, writeFileSync } from "node:fs";

const source = `${process.argv[2]}/@google/gemini-cli-core/dist/src`;
await import(`${source}/index.js`); // its modules import each other in a circle
const { PolicyEngine } = await import(`${source}/policy/policy-engine.js`);
const { loadPoliciesFromToml } = await import(`${source}/policy/toml-loader.js`);
const [BUILT_IN, USER] = [1, 4];

console.debug = console.log = () => {};
const builtIn = await loadPoliciesFromToml([`${source}/policy/policies`], () => BUILT_IN);
const results = [];
for (const { file, mode, calls } of JSON.parse(readFileSync("cases.json", "utf8"))) {
  const { rules, errors } = await loadPoliciesFromToml([file], () => USER);
  const engine = new PolicyEngine({ rules: [...builtIn.rules, ...rules], approvalMode: mode });
  const answers = [];
  for (const [name, args] of calls) {
    const { decision, rule } = await engine.check({ name, args }, name.startsWith("mcp_") ? "srv" : undefined);
    const isOurs = rule?.priority >= USER;
    answers.push(decision === "allow" && !isOurs ? "unasked" : decision.replace("_user", ""));
  }
  // It warns of a typo when an MCP tool's name is near a built-in one, and keeps the rule.
  results.push({ errors: errors.filter((each) => each.errorType !== "tool_name_warning"), answers });
}
writeFileSync("answers.json", JSON.stringify(results));
