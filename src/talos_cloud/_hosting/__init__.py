"""The routes of tasks, services and apps, and the proxy before apps."""
