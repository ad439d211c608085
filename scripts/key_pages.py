#!/usr/bin/python3
"""Checks that the manual, the man page and the JSON schema list the keys of src/settings/keys.def.

With --write, makes them do so. What the schema says of a key's shape is kept.
"""
import json
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

TOP = Path(__file__).resolve().parents[1]
TEXTS = {"$ref": "#/definitions/texts"}
# For each type, its name in the manual and the shape that a new key gets in the schema.
TYPES: dict[str, tuple[str, dict[str, Any]]] = {
    "BOOL": ("boolean", {"type": "boolean"}),
    "PORT": ("port", {"$ref": "#/definitions/port"}),
    "SECONDS": ("1 to 3,600", {"type": "integer", "minimum": 1, "maximum": 3600}),
    "STRING": ("text", {"type": "string"}),
    "MODE": ("mode", {}),
    "BOUNDARY": ("`process` or `vm`", {}),
    "PRESET": ("`standard` or `none`", {}),
    "ANY": ("any", {}),
    "OBJECT": ("object", {"type": "object"}),
    "STRINGS": ("texts", TEXTS),
    "PATHS": ("paths", TEXTS),
    "FILE_RULES": ("entries", {"$ref": "#/definitions/fileRules"}),
    "HOSTS": ("hosts", {"$ref": "#/definitions/hosts"}),
    "REQUEST_RULES": ("rules", {"$ref": "#/definitions/requestRules"}),
    "RULES": ("rules", TEXTS),
    "CREDENTIALS": ("objects", {"type": "array"}),
    "OBJECTS": ("objects", {"type": "array"}),
    "STRING_MAP": ("object of lists", {"type": "object", "additionalProperties": TEXTS}),
    "LIMITS": ("object", {"type": "object"}),
}


class Key(NamedTuple):
    name: str
    type: str
    who: str
    meaning: str  # empty for a key with no effect


def read_keys() -> list[Key]:
    text = (TOP / "src/settings/keys.def").read_text()
    rows = re.findall(r'^KEY\(\w+,\s+(NULL|"[\w.]+"),\s+TYPE_(\w+),([\w |\n]+)(.*?)\)$',
                      text, re.M | re.S)
    if len(rows) != len(re.findall(r"^KEY\(", text, re.M)):
        sys.exit("keys.def has a row of an unknown form")
    keys = []
    for name, kind, flags, rest in rows:
        if name == "NULL" or "KEY_BARE_ONLY" in flags:
            continue
        meaning = "".join(map(json.loads, re.findall(r'"(?:\\.|[^"])*"', rest)))
        if bool(meaning) == ("KEY_NO_EFFECT" in flags):
            sys.exit(f"{name} needs either a meaning or KEY_NO_EFFECT")
        flags = flags.replace("KEY_NEEDS_TRUST", "KEY_LOOSENS")
        who = [word for word in ("managed", "trusted", "loosens") if word.upper() in flags]
        keys.append(Key(json.loads(name), kind, [*who, "any"][0], meaning))
    return keys


def unlinked(markdown: str) -> str:
    return re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown)


def idle(keys: list[Key]) -> str:
    return ", ".join(f"`{key.name}`" for key in keys if not key.meaning) + "."


def manual(text: str, keys: list[Key]) -> str:
    tables: dict[str, str] = {}
    for key in keys:
        section, _, word = key.name.rpartition(".")
        heading = f"`{section}`" if section else "The top level"
        tables.setdefault(heading, "| Key | Type | Who | Meaning |\n|---|---|---|---|\n")
        if key.meaning:
            tables[heading] += f"| `{word}` | {TYPES[key.type][0]} | {key.who} | {key.meaning} |\n"
    for heading, table in tables.items():
        start = text.index("| Key |", text.index(f"### {heading}\n"))
        text = text[:start] + table + text[text.index("\n\n", start) + 1:]
    return re.sub(r"(?<=### Accepted, with no effect\n\n).*", idle(keys), text)


def man_page(text: str, keys: list[Key]) -> str:
    items = [f"`{key.name}` ({TYPES[key.type][0]}{'' if key.who == 'any' else '; ' + key.who})\n"
             f"\t{key.meaning}." for key in keys if key.meaning]
    body = unlinked("\n\n".join([*items, f"These are accepted and do nothing: {idle(keys)}"]))
    body = re.sub(r"[*_]", r"\\\g<0>", body).replace("`", "*")
    return f"{text[:text.index('# KEYS')]}# KEYS\n\n{body}\n\n{text[text.index('# EXAMPLE'):]}"


def dump(value: Any, indent: str = "") -> str:
    """JSON with a line for each key."""
    flat = json.dumps(value)
    if not isinstance(value, dict) or not ('"properties"' in flat or flat.count('"descr') > 1):
        return flat
    members = (f'{indent}  "{name}": {dump(each, indent + "  ")}' for name, each in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def schema(text: str, keys: list[Key]) -> str:
    root = json.loads(text)
    for key in keys:
        *sections, word = key.name.split(".")
        members = root["properties"]
        for section in sections:
            members = members[section]["properties"]
        member = members.setdefault(word, dict(TYPES[key.type][1]))
        meaning, _, default = (key.meaning or "Does nothing in cordon").partition(". Default: ")
        if default:
            member["default"] = json.loads(default.strip("`"))
        who = {"managed": " Managed only.", "trusted": " Not in a project's files."}
        member["description"] = unlinked(meaning).replace("`", "") + "." + who.get(key.who, "")
    return dump(root) + "\n"


if __name__ == "__main__":
    for file, make in [("docs/reference/settings.md", manual),
                       ("man/cordon-settings.5.scd", man_page),
                       ("packaging/cordon-settings.schema.json", schema)]:
        old = (TOP / file).read_text()
        new = make(old, read_keys())
        if sys.argv[1:] == ["--write"]:
            (TOP / file).write_text(new)
        elif new != old:
            sys.exit(f"{file} is out of date: run scripts/key_pages.py --write")
