"""Is the output the table that was asked for?"""
