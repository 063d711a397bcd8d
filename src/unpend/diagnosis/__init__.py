"""From blockers and events to a cause in plain words."""
