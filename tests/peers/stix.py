"""Checks a STIX 2.1 bundle with OASIS's validator, and prints its complaints."""

import json
import sys

from stix2validator import ValidationOptions, validate_file

results = validate_file(sys.argv[1], ValidationOptions(version="2.1", strict=True))
complaints = [str(said) for result in results.object_results for said in result.errors + result.warnings]
print(json.dumps({"is_valid": results.is_valid, "complaints": complaints}))
