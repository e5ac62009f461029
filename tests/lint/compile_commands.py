"""Usage: compile_commands.py SOURCE... -- COMPILER FLAG...   Prints a compilation database."""

import json
import os
import sys

split = sys.argv.index("--")
sources, command = sys.argv[1:split], sys.argv[split + 1:]
entries = [{"directory": os.getcwd(), "file": source, "arguments": [*command, "-c", source]} for source in sources]
print(json.dumps(entries, indent=1))
