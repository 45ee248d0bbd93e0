"""The network. It knows neither video files nor the terminal, and keeps no stream state."""
