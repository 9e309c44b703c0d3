batch_size: 24
epochs: 10
hidden_size: 64
learning_rate: 0.003
optimizer: adam
seed: 4
