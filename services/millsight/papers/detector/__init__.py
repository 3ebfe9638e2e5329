"""The detector of Chiryshev and Atamanova, as published: HOG and a random forest.

"Automatic Wood Log Detection Based on Random Decision Forests Learning Algorithm and Histogram of
Oriented Gradients".
"""
