import keras_llda


def train(corpus: keras_llda.Corpus, encoder: keras_llda.encoders.Encoder):
    """What TopicModel does when each class has labels: validate, train on everything, calibrate."""
    everything = encoder.prepare(corpus)
    training, held_out = everything.split()
    validation = keras_llda.callbacks.Validation(held_out)

    def fit(documents: keras_llda.Corpus, **options):
        objective = keras_llda.objectives.Discriminative()
        model = keras_llda.LogisticLDA(encoder, encoder.num_outputs, objective)
        keras_llda.initialize(model, documents, prior="labels")
        model.compile(keras_llda.optimizers.RowAdagrad(0.1))
        model.fit(keras_llda.document_batches(documents, shuffle=True), shuffle=False, **options)
        return model

    fit(training, epochs=10, callbacks=[validation])
    keras_llda.calibrate(model := fit(everything, epochs=validation.best_epoch), validation)
    return model
