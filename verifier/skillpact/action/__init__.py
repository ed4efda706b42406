"""The GitHub Action: inputs and the event in, a request for the gate out."""
