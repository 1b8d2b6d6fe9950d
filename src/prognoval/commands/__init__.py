"""One package for each command, holding its declaration and the code that only it uses."""
