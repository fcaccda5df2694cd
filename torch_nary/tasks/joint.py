def predict_jointly():
    pass
