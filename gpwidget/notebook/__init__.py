"""Dashboard snapshots, rendered as a widget, an HTML file or a matplotlib figure."""
