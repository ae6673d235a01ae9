"""Is the synthetic data useful?"""
