"""Times every interface as the history grows: python -m benchmarks.interfaces"""
