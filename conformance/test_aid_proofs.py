"""The AID reference's proof and policy cases.

They need a fixed nonce, a virtual clock or the lab, so Rust tests play them and print each outcome.
"""

import json
import os
import re
import subprocess

import pytest

from support.binary import Json, problem_text
from support.shared import CHECKOUT, shared, vectors

PROOFS, POLICIES = "aid/pka_vectors.json", "aid/enterprise.json"
# A case must fail for the fault that it was written to have.
CAUSES = {
    "alg-mismatch": "alg",
    "kid-mismatch": "kid",
    "missing-fields": "does not cover",
    "date-skew": "not valid now",
    "v2-keyid-thumbprint-mismatch": "keyid",
    "v2-duplicate-signature-input-param": "nonce twice",
    "v2-duplicate-aid-pka-signature-input-member": "aid-pka twice",
    "v2-missing-cache-control-no-store": "no-store",
    "v2-missing-expires": "no expires",
    "v2-long-expires-window": "300 seconds",
    "v2-db-domain-mismatch": "not made by the record's key",
    "node-strict-requires-pka": "requires a key",
    "browser-strict-requires-dnssec": "requires DNSSEC",
    "node-downgrade-fail": "DOWNGRADE_DETECTED",
    "node-well-known-tls-downgrade-fail": "DOWNGRADE_DETECTED",
}


def play(file: str, *test: str) -> dict[str, str]:
    done = subprocess.run(
        ["cargo", "test", "--locked", "--workspace", *test, "--", "--ignored", "--nocapture"],
        cwd=CHECKOUT,
        env=os.environ | {"AID_VECTORS": str(shared(f"vectors/{file}"))},
        capture_output=True,
        encoding="utf-8",
        timeout=1800,
        check=False,
    )
    assert done.returncode == 0, f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return dict(re.findall(r"(?m)^case (\S+) (.*)$", done.stdout))


@pytest.fixture(scope="module")
def proofs() -> dict[str, str]:
    return play(PROOFS, "--lib", "aid_proof_vectors")


@pytest.fixture(scope="module")
def policies() -> dict[str, str]:
    return play(POLICIES, "--test", "locus", "aid_policy_vectors")


@pytest.mark.parametrize("case", vectors(PROOFS)["vectors"], ids=lambda case: case["id"])
def test_proof(proofs: dict[str, str], case: Json) -> None:
    outcome, detail = proofs[case["id"]].split(" ", 1)
    assert outcome == case["expect"], detail
    if outcome == "pass":
        assert detail == ("Domain" if "domain" in case else "Endpoint")
    else:
        assert CAUSES[case["id"]] in detail


@pytest.mark.parametrize("case", vectors(POLICIES)["securityPolicies"], ids=lambda it: it["name"])
def test_policy(policies: dict[str, str], case: Json) -> None:
    found, code = json.loads(policies[case["name"]]), case["expect"].get("errorCode")
    said = problem_text(found)
    if code is None:
        assert found["agents"] == 1
        assert re.findall(r"\b[A-Z]+(?:_[A-Z]+)+\b", said) == case["expect"]["warningCodes"]
    elif code == "ERR_NO_RECORD":
        assert found == {"agents": 0, "conclusive": True, "problems": []}
    else:
        assert (found["agents"], found["conclusive"]) == (0, False)
        assert code in said
        assert CAUSES[case["name"]] in said
