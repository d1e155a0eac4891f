"""What surrounds the `paper` scheme's maths: the authors' files, training, and what it stores."""
