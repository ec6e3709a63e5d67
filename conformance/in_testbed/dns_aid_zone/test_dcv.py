"""The domain control challenge in vectors/dns-aid."""

import re

from support.binary import NO_MATCH, Locus
from support.shared import shared

ZONE = shared("vectors/dns-aid/orga.test.zone").read_text()
(RECORD,) = re.findall(r'(?m)^_agents-challenge .*"(.*)"', ZONE)
FIELDS = dict(word.split("=", 1) for word in RECORD.split())
VERIFY = ("dcv", "verify", "orga.test", "--token")


def test_the_publishers_record_verifies(guarded: Locus) -> None:
    for binding in ([], ["--bnd-req", FIELDS["bnd-req"]]):
        answer = guarded.answer(*VERIFY, FIELDS["token"], *binding)
        assert (answer["verdict"], answer["expiry"]) == ("verified", FIELDS["expiry"])


def test_it_answers_no_other_challenge(guarded: Locus) -> None:
    for arguments, verdict in [
        (["a" * 32], "wrong-token"),
        ([FIELDS["token"], "--bnd-req", "svc:other@orgb.test"], "wrong-binding"),
    ]:
        assert guarded.answer(*VERIFY, *arguments, status=NO_MATCH)["verdict"] == verdict
