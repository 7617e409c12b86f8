"""Who is asking, their keys, and the record of what they did."""
