"""The equations of Logistic LDA, as pure functions.

Equation numbers refer to the supplement of Korshunova, Xiong, Fedoryszak and Theis (2019),
"Discriminative Topic Modeling with Logistic LDA". In shapes, D counts documents, N the items of a
document, and K topics. A label of −1 means unknown, and an item of weight 0 is padding.
"""
