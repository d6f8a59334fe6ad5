"""Programs that go in front of the real ones on a command's PATH."""

import os

FOLDER = os.path.dirname(__file__)
