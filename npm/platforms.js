// Each supported platform has a package that holds the binary, and npm installs the one that fits.

export const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];
export const PLATFORM = `${process.platform}-${process.arch}`;
export const BINARY = process.platform === "win32" ? "locus.exe" : "locus";

export function packageFor(platform) {
  return `agent-locus-${platform}`;
}
