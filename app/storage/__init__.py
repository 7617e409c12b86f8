"""The SQL store: tables, connections and the packed forms of large things."""
