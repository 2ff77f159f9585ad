"""Checks the Sigma rules with pySigma, and the verdicts in given logs against the schema."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from sigma.collection import SigmaCollection
from sigma.validation import SigmaValidator
from sigma.validators.core import validators

folder = Path(sys.argv[1])
schema = json.loads((folder / "leafscore.schema.json").read_text())
Draft202012Validator.check_schema(schema)
records = [json.loads(line) for log in sys.argv[2:] for line in Path(log).read_text().splitlines()]
verdicts = [record["leafscore"] for record in records if "leafscore" in record]
for verdict in verdicts:
    Draft202012Validator(schema).validate(verdict)

rules = SigmaCollection.load_ruleset([folder / "sigma"])
# These two download their tag lists.
offline = [check for name, check in validators.items() if "attack" not in name and "d3" not in name]
issues = SigmaValidator(offline).validate_rules(iter(rules.rules))
assert not issues, issues
for rule in rules.rules:
    for detection in rule.detection.detections.values():
        for item in detection.detection_items:
            assert item.field == "event_type" or item.field.removeprefix("leafscore.") in schema["properties"]
print(json.dumps({"sigma_rules": len(rules.rules), "verdicts": len(verdicts)}))
