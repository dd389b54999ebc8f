"""The workstation side of cellcue: labelling, feature selection and training."""
