import json
from pathlib import Path

import jsonschema
import msgspec
from hypothesis import given, settings

from evolve.cli.schemas import generated
from tests.support.histories import logs

SCHEMAS = Path(__file__).parent.parent / "schemas"


def test_the_schemas_and_the_reference_are_current():
    others = "evolve/hosts/plugin/tools.json", "docs/reference.md"
    paths = [*SCHEMAS.iterdir(), *(SCHEMAS.parent / name for name in others)]
    stored = {path.relative_to(SCHEMAS.parent).as_posix(): path.read_bytes() for path in paths}
    assert stored == generated(), "run `make schemas`"


@settings(max_examples=15)
@given(logs())
def test_events_as_stored_match_the_published_schema(events):
    validator = jsonschema.Draft202012Validator(json.loads((SCHEMAS / "event.schema.json").read_text()))
    for event in events:
        validator.validate(json.loads(msgspec.json.encode(event)))
    assert not validator.is_valid({"kind": "message", "id": "a", "role": "robot", "origin": "human"})
