"""The stages that decide how an image looks: its highlights and tone curve."""
