"""Small tables over joined columns, each fitted to what the star and the earlier ones left."""
