from handloom.core.views.streamed_text import StreamedText as Shown

__all__ = ["Shown"]
