"""The hosted side of Talos. Its command line, routes and database are its interface; the packages are private."""
