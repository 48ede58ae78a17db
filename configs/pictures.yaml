# One ELM that sees the whole picture, in colour: for anything but cropped signs. Set `dataset`.
features: fields
banks: [patches+parts]
precision: auto
