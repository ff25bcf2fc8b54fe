name: amazon_photo
_target_: gpcd.data.nodes.load_amazon_photo
