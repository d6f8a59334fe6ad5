"""An Android phone as a machine, through `adb`. All that runs there needs only toybox and mksh."""
