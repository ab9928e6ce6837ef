"""All that imports matplotlib. Import it only inside the function that draws."""
