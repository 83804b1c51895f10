"""The JSON schema of a study, generated from the classes that validate it."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from qverdict.config.settings import Study

# A limit that follows a validator reaches the schema under pydantic's name, which editors ignore.
_LIMITS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


class _ForEditors(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        made = super().generate_inner(schema)
        return {_LIMITS.get(key, key): value for key, value in made.items()}

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        made = super().function_before_schema(schema)
        # Such lists also take a lone item, as in `drop: id`.
        return {"anyOf": [made, made["items"]]} if made.get("type") == "array" else made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def study_schema() -> dict[str, Any]:
    made = Study.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect, **made}


def schema_text() -> str:
    return json.dumps(study_schema(), indent=1) + "\n"
