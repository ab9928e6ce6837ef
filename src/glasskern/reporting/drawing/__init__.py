"""What every picture is drawn with: the canvas, its axes, and what a reader can read off it."""
