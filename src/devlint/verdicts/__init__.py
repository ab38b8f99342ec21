"""Internal. Decides what is reported: traces candidates, applies excuses, grades and repairs."""
