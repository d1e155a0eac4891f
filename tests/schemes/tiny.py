"""A real but tiny, untrained pipeline, for tests that are not about pictures."""

from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

from gaussmarker._common.weights import initialised


def tiny_pipeline(side=16):
    def build():
        return UNet2DModel(
            sample_size=side,
            block_out_channels=(4,),
            down_block_types=("DownBlock2D",),
            up_block_types=("UpBlock2D",),
            layers_per_block=1,
            norm_num_groups=2,
            add_attention=False,
        )

    unet = initialised(build, 0)
    unet.conv_out.weight.data *= 1e-3  # Its pictures then keep the signs of their noise.
    unet.conv_out.bias.data *= 0
    return DDPMPipeline(unet, DDPMScheduler())
