"""Each kind of game, and the script that they all become."""
