// Lets a test make calls with an example's open client, in the way of support/recipe_runner.py.
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";

/** `evaluate` runs code in the example's scope. */
export async function takeOrders(evaluate: (code: string) => Promise<unknown>): Promise<void> {
  reply({ result: "ready" });
  for await (const line of createInterface({ input: process.stdin })) {
    const { code, seconds } = JSON.parse(line);
    const outcome = evaluate(`(async () => { ${code}; return result; })()`).then(
      (result) => ({ result: JSON.stringify(result) }),
      (error) => ({ error: inspect(error) }),
    );
    reply(await Promise.race([outcome, setTimeout(seconds * 1000, { error: "hung" }, { ref: false })]));
  }
}

function reply(fields: object): void {
  console.log(JSON.stringify(fields));
}
