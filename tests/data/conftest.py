from data_files import text_models, web

__all__ = ["text_models", "web"]
