import io
import json

from app.api import Api

from tests.support import CARD, CounterTest


class ApiTest(CounterTest):
    def send(self, request, **body):
        method, path = request.split()
        data, statuses = json.dumps(body).encode(), []
        environ = {
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "CONTENT_LENGTH": str(len(data)),
            "wsgi.input": io.BytesIO(data),
        }
        [answer] = Api(self.counter)(environ, lambda status, headers: statuses.append(status))
        return int(statuses[0][:3]), json.loads(answer)

    def test_an_order_from_screen_to_hand(self):
        self.assertEqual(self.send("POST /orders", items={"galette": 1, "coffee": 1})[1]["total"], 1067)
        self.send("POST /orders/1/pay", cards=[CARD])
        self.assertEqual(self.send("GET /kitchen")[1][0]["dishes"], ["1 x Galette complète", "1 x Coffee"])
        self.send("POST /orders/1/ready")
        self.assertEqual(self.send("POST /orders/1/collect")[1]["status"], "collected")

    def test_the_receipt_shows_the_deal_and_the_card(self):
        self.send("POST /orders", items={"galette": 1, "coffee": 1})
        self.send("POST /orders/1/pay", cards=[CARD])
        receipt = self.send("GET /orders/1/receipt")[1]
        self.assertRegex(receipt, r"Meal deal +-1\.00")
        self.assertRegex(receipt, r"Card 4242 +10\.67")

    def test_a_sold_out_dish_leaves_the_menu(self):
        self.send("POST /orders", items={"forest": 20})
        self.assertNotIn("forest", self.send("GET /menu")[1])

    def test_errors_have_a_status_and_a_message(self):
        self.assertEqual(self.send("GET /orders/7"), (404, {"error": "There is no order 7."}))
        self.assertEqual(self.send("POST /orders", items={"lemon": 0})[0], 400)
