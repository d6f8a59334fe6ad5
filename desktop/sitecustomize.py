"""Keeps the app's Python apart from the packages that the user has installed for another of the same version."""

import site
import sys

if site.USER_SITE in sys.path:
    sys.path.remove(site.USER_SITE)
