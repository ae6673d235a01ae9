"""Is a new version as good as the last?"""
