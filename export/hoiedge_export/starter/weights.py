"""Where the starter's trained weights are kept, from which its graphs are packed."""

from pathlib import Path

FOLDER = Path(__file__).parent / "trained"
VERBS = FOLDER / "verbs.safetensors"
PERSON = FOLDER / "person.safetensors"
GAZE = FOLDER / "gaze.safetensors"
