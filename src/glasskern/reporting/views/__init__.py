"""What each picture shows, worked out without a plotting library."""
