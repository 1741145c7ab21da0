def test_a_saved_lesson_arrives_with_the_prompt_that_needs_it(any_machine):
    any_machine.add("Run make migrate before starting the API", cues=["the api will not start"])

    assert any_machine.prompt("thanks, go on") == ""
    assert "make migrate" in any_machine.prompt("the API will not start, is it the migrations?")
