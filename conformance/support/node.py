"""Node, and the packages that .ci/run installs from node/package.json."""

from support.shared import CHECKOUT

NODE = CHECKOUT / "target/node/bin/node"
PROJECT = CHECKOUT / "conformance/node"
MCP_SUITE = PROJECT / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
# A pre-release, and the first to know revision 2026-07-28.
NEXT_MCP_SUITE = PROJECT / "node_modules/conformance-next/dist/index.js"
TSC = PROJECT / "node_modules/typescript/bin/tsc"
